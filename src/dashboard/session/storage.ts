type Area = "sessionStorage" | "localStorage";

// A browser that blocks third-party storage throws in a frame. The app then works until the frame is reloaded.

export function recall(area: Area, name: string): string | undefined {
  try {
    return window[area].getItem(`hookwright.${name}`) || undefined;
  } catch {
    return undefined;
  }
}

export function remember(area: Area, name: string, value: string): void {
  try {
    window[area].setItem(`hookwright.${name}`, value);
  } catch {}
}
