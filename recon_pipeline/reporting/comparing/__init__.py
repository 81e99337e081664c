"""Did the model get worse, or the evaluator stricter? Two sides, each under both sides' snapshots."""
