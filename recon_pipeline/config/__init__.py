"""recon.yaml, and strict YAML."""
