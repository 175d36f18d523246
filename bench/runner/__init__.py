"""From a suite to a plan, jobs and a run folder."""
