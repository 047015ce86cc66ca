_target_: distq.exploration.epsilon_greedy.EpsilonGreedy
name: epsilon_greedy
