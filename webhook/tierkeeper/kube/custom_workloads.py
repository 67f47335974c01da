"""Custom resources whose pod templates are judged without any configuration."""

from tierkeeper.kube.workloads import WorkloadKind

CUSTOM_WORKLOADS: tuple[WorkloadKind, ...] = (
    WorkloadKind("argoproj.io", "Rollout", "rollouts", ("spec.template",)),
)
