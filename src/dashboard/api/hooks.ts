import {
  type UseMutationResult,
  type UseQueryResult,
  useMutation,
  useQuery,
  useQueryClient,
} from "@tanstack/react-query";
import { SECOND } from "../../domain/duration.ts";
import { ApiError, call, type Params, withParams } from "./client.ts";

const LIVE_MS = 2 * SECOND;

interface ReadOptions<T> {
  /** How often to read again while the tab is visible. */
  every?: number | false;
  read?(path: string): Promise<T>;
}

/** Reads `path` and keeps it fresh. When only `params` change, the last answer stays up until the new one comes. */
export function useRead<T>(path: string, params: Params = {}, options: ReadOptions<T> = {}): UseQueryResult<T> {
  const { every = LIVE_MS, read = (url) => call<T>("GET", url) } = options;
  return useQuery<T>({
    queryKey: [path, params],
    queryFn: () => read(withParams(path, params)),
    refetchInterval: ({ state }) => (state.error instanceof ApiError && !state.error.mayPass ? false : every),
    placeholderData: (previous, query) => (query?.queryKey[0] === path ? previous : undefined) as never,
  });
}

/** A change. Everything on the page is read again before it counts as done. */
export function useAction<Result, Input = void>(
  action: (input: Input) => Promise<Result>,
  onDone?: (result: Result) => void,
): UseMutationResult<Result, Error, Input> {
  const client = useQueryClient();
  return useMutation({
    mutationFn: action,
    onSuccess(result) {
      onDone?.(result);
      return client.invalidateQueries();
    },
  });
}
