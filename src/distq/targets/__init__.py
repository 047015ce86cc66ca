"""What stands for the reward in the target r + γZ'."""
