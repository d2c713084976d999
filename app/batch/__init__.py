"""Names one video or a whole archive: pairs the files, analyses, pools the evidence and reports."""
