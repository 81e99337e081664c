telemetry:
  enabled: false
nux:
  enabled: false

# Evaluators may print a run's content, and a log of it would be out of reach of `recon erase`.
compute_logs:
  module: recon_pipeline.defs.compute_logs
  class: NoOpComputeLogManager

# Jobs keep out of each other's way with file locks. A limit here would count killed runs for ever.
concurrency:
  runs:
    max_concurrent_runs: -1

retention:
  sensor:
    purge_after_days:
      skipped: 1
      success: 30
      failure: 30
  schedule:
    purge_after_days: 30
