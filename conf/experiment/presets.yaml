# @package _global_
# Every head on every preset that has no pictures, at the preset's own settings.
name: presets
eval: {episodes: 100}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: cartpole,acrobot,mountaincar,lunarlander,frozenlake,cliffwalking,taxi,coin,risky
      head: dqn,c51,qr,iqn
