_target_: torch.optim.Adam
