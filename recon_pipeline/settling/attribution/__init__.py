"""`recon compare`: did the model get worse, or the contract stricter? Two sides, each settled under both snapshots."""
