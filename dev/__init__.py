"""Tools for working on Tierkeeper: a throwaway control plane, the demo and the benchmarks."""
