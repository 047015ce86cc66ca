_target_: distq.heads.quantile.Quantile
name: qr
