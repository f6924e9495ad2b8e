// Original file: proto/hookwright/v1/delivery.proto

import type { PublishRequest as _hookwright_v1_PublishRequest, PublishRequest__Output as _hookwright_v1_PublishRequest__Output } from '../../hookwright/v1/PublishRequest.ts';

export interface PublishBatchRequest {
  /**
   * Up to 1,000 events and 16 MiB.
   */
  'events'?: (_hookwright_v1_PublishRequest)[];
}

export interface PublishBatchRequest__Output {
  /**
   * Up to 1,000 events and 16 MiB.
   */
  'events': (_hookwright_v1_PublishRequest__Output)[];
}
