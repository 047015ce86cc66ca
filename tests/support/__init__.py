"""What the tests share: ways to run distq, stand-ins, and parts as a user would bring them."""
