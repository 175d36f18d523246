description: Density networks with and without masking, and MTSM.
study: masking
models:
  - csrnet
  - csrnet+mtsm-can
  - csrnet+deeplabv3
  - csrnet+truth
  - can
  - can+mtsm-can
  - can+deeplabv3
  - can+truth
  - spnet
  - spnet+mtsm-can
  - spnet+deeplabv3
  - spnet+truth
  - mtsm-csrnet
  - mtsm-csrnet+mtsm-csrnet
  - mtsm-can
  - mtsm-can+mtsm-can
  - mtsm-spnet
  - mtsm-spnet+mtsm-spnet
  - deeplabv3
