"""The tools that come with corral."""
