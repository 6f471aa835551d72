# Arm's Ethos-U85, through Vela. It has all of TOSA's integer profile.
version: 3
base: tosa
floats: false
tosa:
  conv2d: {prefers_images: true}
