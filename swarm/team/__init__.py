"""The processes of a run: the supervisor, the lead and the teammates."""
