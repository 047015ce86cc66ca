site_name: distq
site_url: ""
use_directory_urls: false
strict: true
theme: {name: readthedocs, highlightjs: false}
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
markdown_extensions: [tables, fenced_code]
nav:
  - index.md
  - Tutorial: [tutorial.md, update.md]
  - Guides: [choosing.md, environments.md, continuous.md, risk.md, logs.md, extending.md, algorithms.md, lightning.md, sweeps.md, reports.md, wandb.md, exact.md, debugging.md]
  - Reference: [config.md, recipes.md, python.md, runs.md, maths.md, machines.md, results.md, speed.md, developing.md]
