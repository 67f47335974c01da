"""Why a pod is not running, from its status and its Events."""
