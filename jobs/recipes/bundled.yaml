# The bundled model. `uv run jobs/bundle.py DATA` makes it again: see docs/model-card.md.
name: birdsurvey-light-4
start:
  # The weights of birdsurvey-light-1, which that commit's own recipes trained from ImageNet's.
  commit: 5d96845
  sha256: 26328a20960dd59f05c3c28db28ecfb07f967fea3eadd88945e4aa19681be3a8
# The held-back labels are of sites that the model knows. At a new one it misses more, so in
# setting the threshold a missed bird weighs this many false ones.
missed_bird: 2.1
# For the same reason A-CCNN gets some say in crowds, which held-back ones alone would not give it.
# With more, it doubles some birds that stand apart.
accnn_weights: [0.3]
# A set that the earlier stages do not learn from.
first_stage: {flight: 8}
every_stage:
  networks: [scout, dam]
  batch: 10
  crop_px: 192
  freeze_norms: true
  lures: true
  searched_megapixels: 50
  hold_back: 0.1
  leave_out: [clutter/arcticice*, clutter/doodlercoast*, clutter/imgraft*, clutter/swindale*]
  losses: {mask: 130, crowd_power: 0.55, lone: 1.5}
  mixture:
    on_birds: 0.55
    thinned: 0.3
    drawn: 0.4
    debris: 0.25
    speckle: 0.08
    colour: 0.8
    weights:
      penguins: 2.1
      black-tailed-gulls: 3.0
      waterfowl: 1.1
      wetland: 1.0
      eiders: 0.5
      gull-camera: 1.3
      gull-colony: 0.35
      king-penguins: 0.25
      empty-ground: 1.2
      clutter: 2.2
# Each stage first looks for the ground that fools the model which the one before it left.
stages:
  - {steps: 1800, learning_rate: 4.0e-4, seed: 1, losses: {lone_px: 1000}, mixture: {strays: 0}}
  - {steps: 2400, learning_rate: 5.0e-4, seed: 2, searched_megapixels: 35, losses: {lone: 3}}
  # A CCNN is too small to learn drawn birds too, and needs more pixels on each real one.
  - &ccnns
    networks: [ccnns]
    architecture: {patches_px: [96, 144, 288]}
    steps: 3000
    batch: 18
    crop_px: 128
    learning_rate: 1.0e-3
    seed: 3
    lures: false
    losses: {crowd_power: 0.4}
    mixture:
      {on_birds: 0.5, zoom: 1.3, colour: 0.35, drawn: 0.08, strays: 0, thinned: 0, thermal: 0.02,
       debris: 0.03, speckle: 0, plain: 0.01,
       weights: {penguins: 3.5, waterfowl: 2.5, gull-camera: 2.5, eiders: 1, black-tailed-gulls: 1.2,
                 clutter: 0.8, empty-ground: 0.4, wetland: 0.5}}
  - steps: 3000
    learning_rate: 4.5e-4
    seed: 4
    searched_megapixels: 40
    losses: {lone: 1, survivors: 8}
    mixture:
      {drawn: 0.42, portraits: 0.45, strays: 0.45, dark: 0.75, thinned: 0.4, thermal: 0.06, debris: 0.36,
       speckle: 0.12, colour: 0.7,
       weights: {black-tailed-gulls: 4.2, wetland: 1.2, waterfowl: 1.3, eiders: 0.7, penguins: 2.3}}
  - <<: *ccnns
    steps: 2300
    learning_rate: 8.0e-4
    seed: 5
    lures: true
    searched_megapixels: 10
  - steps: 3900
    learning_rate: 3.5e-4
    seed: 6
    searched_megapixels: 40
    losses: {lone: 1, survivors: 10, mask: 160}
    mixture:
      {drawn: 0.52, portraits: 0.42, strays: 0.55, dark: 0.8, thinned: 0.42, thermal: 0.07, debris: 0.3,
       speckle: 0.1, colour: 0.9,
       weights: {black-tailed-gulls: 4.4, wetland: 1.2, waterfowl: 1.3, eiders: 0.7, penguins: 2.4}}
  # Nearer to real imagery, in small crops, which show more birds and hard negatives for the cost.
  - steps: 4500
    batch: 22
    crop_px: 128
    learning_rate: 4.0e-4
    seed: 7
    searched_megapixels: 60
    losses: {lone: 1, survivors: 7, mask: 110, false_birds: 4}
    mixture:
      {on_birds: 0.48, drawn: 0.28, portraits: 0.42, pasted: 0.3, strays: 0.4, dark: 0.7, thinned: 0.4,
       thermal: 0.06, debris: 0.28, speckle: 0.08, colour: 0.7, plain: 0.05,
       weights: {black-tailed-gulls: 5, wetland: 1.8, waterfowl: 1.4, eiders: 0.9, penguins: 2.4,
                 empty-ground: 2.4, clutter: 2.5, gull-camera: 1.5}}
  - steps: 6000
    learning_rate: 3.0e-4
    seed: 8
    searched_megapixels: 70
    ground_zooms: [0.55]
    losses: {lone: 1, survivors: 7, mask: 150, false_birds: 3, crowd_power: 0.5}
    mixture:
      {on_birds: 0.5, drawn: 0.42, portraits: 0.45, pasted: 0.25, strays: 0.42, dark: 0.8, dark_flocks: 0.6,
       thinned: 0.38,
       thermal: 0.06, debris: 0.28, speckle: 0.07, colour: 0.7, plain: 0.04,
       weights: {black-tailed-gulls: 4.2, wetland: 1.4, waterfowl: 1.4, eiders: 0.8, penguins: 3,
                 empty-ground: 1.9, flight: 1.3, clutter: 2.7, gull-camera: 1.4}}
  # The scout is cheap to train alone, and needs far more bird-free ground than DAM.
  - networks: [scout]
    steps: 7000
    batch: 14
    learning_rate: 1.5e-3
    freeze_norms: false
    seed: 9
    ground_zooms: [0.45, 0.68]
    mixture:
      {on_birds: 0.4, drawn: 0.13, portraits: 0.4, strays: 0.25, dark: 0.7, thinned: 0.35, thermal: 0.04,
       debris: 0.06, speckle: 0.03, colour: 0.6, plain: 0.03, halved: 0.15,
       weights: {black-tailed-gulls: 3, wetland: 1.6, waterfowl: 1.6, eiders: 0.7, penguins: 2,
                 empty-ground: 3, flight: 1.8, clutter: 2.7, gull-camera: 1.4}}
  - <<: *ccnns
    steps: 2300
    learning_rate: 6.0e-4
    seed: 10
    lures: true
    searched_megapixels: 10
  # The scout is cut narrower, and learns to tell large birds for the look from afar.
  - &scouting
    networks: [scout]
    architecture: {scout_channels: [32, 32, 64, 128], scout_sizes: true}
    distil: true
    muon: true
    steps: 9000
    batch: 24
    learning_rate: 1.2e-3
    freeze_norms: false
    seed: 12
    ground_zooms: [0.25, 0.45, 0.68]
    mixture:
      {on_birds: 0.45, drawn: 0.17, portraits: 0.45, strays: 0.25, dark: 0.7, thinned: 0.35, thermal: 0.04,
       debris: 0.07, speckle: 0.03, colour: 0.65, plain: 0.03, halved: 0.15,
       weights: {black-tailed-gulls: 3, wetland: 1.8, waterfowl: 1.6, eiders: 0.7, penguins: 2,
                 empty-ground: 3, flight: 1.8, clutter: 2.9, gull-camera: 1.4}}
  # The paper's two widest layers are over half of a CCNN's arithmetic.
  - <<: *ccnns
    architecture: {ccnn_channels: [128, 64]}
    muon: true
    steps: 1800
    learning_rate: 6.0e-4
    seed: 13
  - <<: *scouting
    steps: 9000
    learning_rate: 7.0e-4
    seed: 14
    mixture:
      {on_birds: 0.42, drawn: 0.2, portraits: 0.45, strays: 0.35, dark: 0.8, dark_flocks: 0.6, thinned: 0.45,
       thermal: 0.04, debris: 0.06, speckle: 0.02, colour: 0.65, plain: 0.02, halved: 0.15,
       weights: {black-tailed-gulls: 2.6, wetland: 2, waterfowl: 1.6, eiders: 0.7, penguins: 2.4,
                 empty-ground: 3, flight: 1.8, clutter: 2.9, gull-camera: 1.4}}
