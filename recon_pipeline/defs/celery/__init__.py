"""Judging on other machines. Needs the `celery` extra, and is used only if recon.yaml has `workers`."""
