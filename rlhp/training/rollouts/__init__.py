"""The actors, which play and train the policy, and how the loop reaches them."""
