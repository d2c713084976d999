"""The methods of Sivic, Everingham and Zisserman, "Who are you?", CVPR 2009."""
