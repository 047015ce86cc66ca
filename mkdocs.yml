site_name: distq
site_url: ""
use_directory_urls: false
strict: true
theme: {name: readthedocs, highlightjs: false}
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
markdown_extensions: [tables, fenced_code]
nav:
  - Start: [index.md, tutorial.md, update.md, choosing.md]
  - Use: [environments.md, continuous.md, risk.md, logs.md, extending.md, algorithms.md, lightning.md, sweeps.md, reports.md, exact.md, debugging.md]
  - Look up: [config.md, recipes.md, python.md, runs.md, maths.md, wandb.md, machines.md]
  - Figures: [results.md, speed.md]
  - Contribute: [developing.md]
