app_name: survproto
header: ""
footer: ""
template: |
  survproto predicts cancer survival from multi-omics data.

    python -m survproto +experiment=survproto dataset=ovarian           cross-validate, save a model
    python -m survproto +experiment=slcgf dataset=folder dataset.path=DIR
    python -m survproto -m +experiment=pclsurv dataset=aml,gbm model.objectives.prototypes.k=2,4,8
    python -m survproto inspect dataset=folder dataset.path=DIR         show what is read
    python -m survproto predict model=RUN/model dataset.path=DIR        score new patients
    python -m survproto predict model=tcga dataset.path=DIR             score them without training
    python -m survproto pretrain cohorts=DIR                            build a prior of your own
    python -m survproto learning_curve +experiment=survproto dataset=aml  see what more patients bring
    python -m survproto report run=RUN                                  rebuild a report
    python -m survproto compare runs=DIR                                compare runs or a sweep
    python -m survproto dashboard entity=TEAM                           create W&B dashboards

  Choices (group=option, and +experiment=name):

  $APP_CONFIG_GROUPS
  Settings of this command (key=value):

  $CONFIG
