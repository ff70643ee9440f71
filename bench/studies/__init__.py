"""The comparisons of `bench.ablation`, one study for each paper."""
