"""What files say of their pictures: keywords, caption, rating, place, camera and date."""
