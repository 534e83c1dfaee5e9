"""RT-DETR-EGTR, the 2D scene graph model of FROSS and NoPA."""
