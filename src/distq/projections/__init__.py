"""Ways to turn a moved distribution into a target on the categorical head's grid."""
