"""Small labelled sets of drawn birds."""

import io

import PIL.Image

from birdsurvey import storage
from birdsurvey.synthetic.drawing import colony


def png(pixels):
    PIL.Image.fromarray(pixels).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def labelled_folder(folder, images=1, birds=20, side=192, change=lambda pixels: pixels):
    """Writes pictures and their labels.csv, and returns the folder."""
    lines = ["image,x,y,size"]
    for index in range(images):
        pixels, xy = colony(side, side, birds, seed=index)
        storage.write(f"{folder}/{index}.png", png(change(pixels)))
        lines += [f"{index}.png,{x:.1f},{y:.1f},18" for x, y in xy]
    storage.write(f"{folder}/labels.csv", "\n".join(lines).encode())
    return str(folder)
