"""All Dagster code: assets, jobs and sensors, the instance, and launching."""
