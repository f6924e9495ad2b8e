// Original file: proto/hookwright/v1/delivery.proto

import type { PublishResponse as _hookwright_v1_PublishResponse, PublishResponse__Output as _hookwright_v1_PublishResponse__Output } from '../../hookwright/v1/PublishResponse.ts';

export interface PublishBatchResponse {
  /**
   * In the order of the request.
   */
  'data'?: (_hookwright_v1_PublishResponse)[];
}

export interface PublishBatchResponse__Output {
  /**
   * In the order of the request.
   */
  'data': (_hookwright_v1_PublishResponse__Output)[];
}
