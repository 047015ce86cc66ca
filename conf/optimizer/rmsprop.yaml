_target_: torch.optim.RMSprop
