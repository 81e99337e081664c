# `dagster dev` serves the project that RECON_PROJECT names, or else the demo, which it makes in ./recon-demo.
load_from:
  - python_module:
      module_name: recon_pipeline.demo.workspace
      location_name: recon
