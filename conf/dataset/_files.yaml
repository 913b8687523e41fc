# The settings of every data set that is read from files. docs/data.md explains them.
_target_: survproto.data.sources.load
views: null # null: mrna and mirna for a named data set, every matrix for a folder
covariates: [] # clinical columns, or "standard": whichever of age, sex, stage and grade exist
complete: true # false keeps every patient who has at least one view
cancer: null # such as breast: the prior then weighs that cancer more
auxiliary: [] # other data sets or folders to learn from

# Only where the usual names and conventions do not apply.
files: null # such as {mrna: HiSeqV2.gz, survival: data_clinical_patient.txt}
id_column: null
time_column: null # or two columns: [time of death, time of last contact]
event_column: null
time_unit: null # days, weeks, months or years
event_coding: null # such as {1: 0, 2: 1}, where 2 is the event
start_column: null # where the times are dates: the date to count from
date_order: null # day_first or month_first, for dates such as 03/04/2011
decimal: null # point or comma
encoding: null # of text files that are not UTF-8, such as cp1252
mirror: null # an address to download from, in place of the original hosts
