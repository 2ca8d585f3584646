"""Learning how often an agent is right at each stated confidence."""
