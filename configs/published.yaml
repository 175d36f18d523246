# Figures from the papers, by dataset and then by adapter. A run shows one only beside the same
# model, scored on the whole of one of `splits` of a dataset with that name.
ShanghaiTech A:
  splits: [test]
  models:
    mcnn: {source: &mcnn "Zhang et al., CVPR 2016", metrics: {mae: 110.2, rmse: 173.2}}
    csrnet: {source: &csrnet "Li et al., CVPR 2018", metrics: {mae: 68.2, rmse: 115.0}}
    can: {source: &can "Liu et al., CVPR 2019", metrics: {mae: 62.3, rmse: 100.0}}
    spnet: {source: &spnet "Chen et al., WACV 2019", metrics: {mae: 61.7, rmse: 99.5}}
ShanghaiTech B:
  splits: [test]
  models:
    mcnn: {source: *mcnn, metrics: {mae: 26.4, rmse: 41.3}}
    csrnet: {source: *csrnet, metrics: {mae: 10.6, rmse: 16.0}}
    can: {source: *can, metrics: {mae: 7.8, rmse: 12.2}}
    spnet: {source: *spnet, metrics: {mae: 9.4, rmse: 14.4}}
TH2019:
  splits: [test, val]
  models:
    faster-rcnn:
      source: &congestion "Csönde et al., congestion analysis, Tables 1 and 3"
      metrics: {precision: 0.88, recall: 0.73, mae: 6.33, rmse: 13.85, ap50: 0.670}
    yolov3:
      source: *congestion
      metrics: {precision: 0.90, recall: 0.72, mae: 6.25, rmse: 13.76, ap50: 0.815}
    yolov3-single:
      source: *congestion
      metrics: {precision: 0.89, recall: 0.76, mae: 4.85, rmse: 9.46, ap50: 0.829}
    mcnn: {source: *congestion, metrics: {mae: 13.28, rmse: 16.65}}
    csrnet: {source: *congestion, metrics: {mae: 3.82, rmse: 6.36}}
    can: {source: *congestion, metrics: {mae: 3.17, rmse: 4.39}}
TH2020:
  splits: [test, val]
  models:
    csrnet:
      source: &masking "Csönde et al., scene segmentation, Tables 1 to 4"
      metrics: {mae: 7.35, rmse: 19.63, l2_l1: 0.0457}
    can: {source: *masking, metrics: {mae: 6.5, rmse: 13.54, l2_l1: 0.0315}}
    spnet: {source: *masking, metrics: {mae: 6.29, rmse: 16.97, l2_l1: 0.0457}}
    deeplabv3: {source: *masking, metrics: {miou: 0.7014, valid_miou: 0.8881}}
    mtsm-csrnet:
      source: *masking
      metrics: {mae: 6.84, rmse: 20.85, miou: 0.7131, miou_native: 0.7332, valid_miou: 0.8989}
    mtsm-can:
      source: *masking
      metrics: {mae: 6.82, rmse: 22.2, miou: 0.7358, miou_native: 0.7562, valid_miou: 0.9113}
    mtsm-spnet:
      source: *masking
      metrics: {mae: 6.56, rmse: 19.56, miou: 0.5778, miou_native: 0.5821, valid_miou: 0.852}
