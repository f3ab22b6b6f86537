"""The one loop for every component: plan, execute, check, commit, retry and notify. And the status that results."""
