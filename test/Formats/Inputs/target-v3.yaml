version: 3
base: tosa
except: [over_five_axes]
