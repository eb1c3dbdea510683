"""The domain that nobody reads or runs while tuning the agent."""
