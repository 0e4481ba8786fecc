# Density regression on a Gaussian for each bird.
steps: 800
batch: 32
hold_back: 0
architecture: {strong: false}
losses: {lone: 0, count: 0, mask: 0, shape: 0, regression: 100, target: gaussian}
mixture: {strays: 0, thinned: 0, thermal: 0}
