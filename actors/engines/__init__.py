"""The engines that host the stages: in this process, or as Ray actors."""
