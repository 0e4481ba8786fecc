# The bundled model, part 1 of 2. docs/model-card.md has the commands.
# Whole sites are left out, so that the judge and the thresholds are fitted on ground that is new.
steps: 4800
batch: 64
checkpoint_steps: 3000
leave_out:
  - king-penguins/*
  - gull-colony/*
  - wetland/mar2019*
  - flight/*
  - clutter/arcticice*
  - clutter/doodlercoast*
  - clutter/imgraft*
  - clutter/swindale*
mixture:
  weights:
    penguins: 2.0
    waterfowl: 1.3
    wetland: 1.0
    eiders: 0.8
    gull-camera: 1.3
    gull-colony: 0.5
    king-penguins: 0.35
    empty-ground: 1.2
    clutter: 2.5
    flight: 0.6
