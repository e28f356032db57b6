"""The look and the text handling that the plots and the report share."""
