# @package _global_
# The heads on all 57 games, at 200M frames. Not yet run at full size.
defaults:
  - override /recipe: paper
  - override /env: atari
name: atari57
steps: 50_000_000
eval: {episodes: 30}
checkpoint: {every: 250_000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env.game: >-
        alien, amidar, assault, asterix, asteroids, atlantis, bank_heist, battle_zone, beam_rider, berzerk,
        bowling, boxing, breakout, centipede, chopper_command, crazy_climber, defender, demon_attack,
        double_dunk, enduro, fishing_derby, freeway, frostbite, gopher, gravitar, hero, ice_hockey,
        jamesbond, kangaroo, krull, kung_fu_master, montezuma_revenge, ms_pacman, name_this_game, phoenix,
        pitfall, pong, private_eye, qbert, riverraid, road_runner, robotank, seaquest, skiing, solaris,
        space_invaders, star_gunner, surround, tennis, time_pilot, tutankham, up_n_down, venture,
        video_pinball, wizard_of_wor, yars_revenge, zaxxon
      head: dqn,c51,qr,iqn
      seed: range(3)
