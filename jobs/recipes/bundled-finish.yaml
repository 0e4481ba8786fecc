# The bundled model, part 2 of 2: --from part 1, on all the data, keeping part 1's decisions.
steps: 1400
batch: 128
crop_px: 256
learning_rate: 8.0e-4
weight_decay: 0.05
freeze_norms: false
hold_back: 0
lures: false
checkpoint_steps: 2000
seed: 1
losses:
  count: 0.05
mixture:
  on_birds: 0.65
  zoom: 2
  halved: 0
  drawn: 0.5
  debris: 0.3
  speckle: 0.12
  plain: 0.06
  colour: 1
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
