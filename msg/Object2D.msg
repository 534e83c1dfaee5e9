string label
float32 score   # 0 to 1
float32[4] box  # x1, y1, x2, y2 in the image's pixels
