# For convex models on all patients at once. An epoch is up to max_iter iterations.
_target_: torch.optim.LBFGS
_partial_: true
max_iter: 5
max_eval: 25
history_size: 10
line_search_fn: strong_wolfe
