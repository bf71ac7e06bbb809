"""From a survey to levelled pieces: the one path that training and detection share."""
