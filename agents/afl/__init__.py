"""The agentic feedback loop (Cai et al., 2024): a recommendation agent argues with a user agent."""
