"""The sensors and schedules that start runs."""
