_target_: torch.optim.AdamW
