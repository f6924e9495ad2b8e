// Original file: proto/hookwright/v1/delivery.proto


export interface GetDeliveryRequest {
  'id'?: (string);
}

export interface GetDeliveryRequest__Output {
  'id'?: (string);
}
