// Original file: proto/hookwright/v1/delivery.proto

import type { Delivery as _hookwright_v1_Delivery, Delivery__Output as _hookwright_v1_Delivery__Output } from '../../hookwright/v1/Delivery.ts';

export interface ListDeliveriesResponse {
  'data'?: (_hookwright_v1_Delivery)[];
  /**
   * Empty on the last page.
   */
  'next_cursor'?: (string);
}

export interface ListDeliveriesResponse__Output {
  'data': (_hookwright_v1_Delivery__Output)[];
  /**
   * Empty on the last page.
   */
  'next_cursor'?: (string);
}
