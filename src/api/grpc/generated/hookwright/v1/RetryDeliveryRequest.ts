// Original file: proto/hookwright/v1/delivery.proto


export interface RetryDeliveryRequest {
  'id'?: (string);
}

export interface RetryDeliveryRequest__Output {
  'id'?: (string);
}
