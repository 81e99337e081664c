"""Running evaluators and calling models: a trace and a snapshot in, scores out."""
